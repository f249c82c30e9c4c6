from . import errors as errors
from . import priors as priors
from .diagnostics.report import Diagnosis as Diagnosis
from .errors import BayesModelsError as BayesModelsError
from .errors import BayesModelsWarning as BayesModelsWarning
from .errors import SamplingWarning as SamplingWarning
from .inference.fit import Fit as Fit
from .loading import load as load
from .models.coin import Coin as Coin
from .models.gaussian import Gaussian as Gaussian

__version__: str
from .decisions.loss import decide as decide
from .decisions.probabilities import class_posterior as class_posterior
from .models.bayes_rule import BayesRule as BayesRule
from .models.classifier.estimator import BayesClassifier as BayesClassifier
from .priors.elicitation import prior_from_interval as prior_from_interval
from .studies.bayes_factors import bayes_factor as bayes_factor
from .studies.calibration import calibrate as calibrate
from .studies.decisions import decision_sensitivity as decision_sensitivity
from .studies.grids import prior_grid as prior_grid
from .studies.sensitivity import sensitivity as sensitivity
from .studies.sequence import sequential as sequential
from .studies.simulation import simulate as simulate
from .studies.tipping import prior_worth as prior_worth
from .studies.tipping import tipping_point as tipping_point
