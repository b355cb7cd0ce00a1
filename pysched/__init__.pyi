from pysched.errors import AssemblyError as AssemblyError
from pysched.errors import Diagnostic as Diagnostic
from pysched.errors import Location as Location
from pysched.errors import ModelError as ModelError
from pysched.errors import PyschedError as PyschedError
from pysched.model import Feature as Feature
from pysched.model import Hazard as Hazard
from pysched.model import Processor as Processor
from pysched.model import ProcResource as ProcResource
from pysched.model import ReadAdvance as ReadAdvance
from pysched.model import WriteRes as WriteRes
from pysched.tables.lookup import list_targets as list_targets
from pysched.tables.lookup import load_target as load_target
from pysched.tables.target import Target as Target

__version__: str
