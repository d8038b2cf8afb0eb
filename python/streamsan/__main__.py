import sys

from streamsan.cli import main

sys.exit(main())
