"""Two ways to play a batch of hands: a step at a time for any network, or all in compiled code."""
