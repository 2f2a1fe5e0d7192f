from webtext.cli import main

raise SystemExit(main())
