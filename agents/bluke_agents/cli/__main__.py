from bluke_agents.cli import main

raise SystemExit(main())
