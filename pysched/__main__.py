import sys

from pysched.cli.main import main

sys.exit(main())
