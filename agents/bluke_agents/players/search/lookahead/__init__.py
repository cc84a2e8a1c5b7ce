"""One search for any agent: draw deals that fit the play so far, and play each candidate out on them."""
