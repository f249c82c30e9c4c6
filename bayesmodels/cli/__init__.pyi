from .examples import write_examples as write_examples
from .prediction import predict_file as predict_file
from .running import messages as messages
from .running import run_config as run_config
