from anynoise.cli import main

raise SystemExit(main())
