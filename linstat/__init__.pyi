from .core.errors import ConvergenceError as ConvergenceError
from .core.errors import DataError as DataError
from .core.errors import FormulaError as FormulaError
from .core.errors import LinstatError as LinstatError
from .core.errors import SeparationError as SeparationError
from .data.sources import read as read
from .models.fit import Fit as Fit
from .models.glm import glm as glm
from .models.logistic import logistic as logistic
from .models.multinomial import multinomial as multinomial
from .models.ols import ols as ols
from .models.solving import climb as climb
from .models.storage import load as load
from .models.storage import save as save
from .solvers.optimisers import Solver as Solver

__version__: str
from .diagnostics.questions import diagnose as diagnose
from .models.comparison import compare as compare
from .models.lda import lda as lda
from .verification.verify import verify as verify
from .models.ridge import ridge as ridge
from .models.local import local as local
from .models.lasso import elastic_net as elastic_net
from .models.lasso import lasso as lasso
from .data.omitted import omit as omit
from .reporting.reports import plot as plot
from .reporting.reports import report as report
