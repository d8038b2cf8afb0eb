"""From the command line's options to a program's environment."""

import os

from streamsan import _environment, _interposer, _output_paths
from streamsan._adapter import cache, self_test
from streamsan._native import Options


def for_program(options: Options, folder: str) -> Options:
    """The options of each process of a run, whose journals go to `folder`."""
    options = options.copy()
    options.run_directory = folder
    options.record = _output_paths.absolute(options.record)
    options.suppressions = _output_paths.absolute(options.suppressions)
    options.cupti_path = _environment.cupti_path()
    options.provoke = _output_paths.absolute(options.provoke)
    return options


def variables_for(options: Options) -> dict[str, str]:
    """What makes every process of a program start with these options."""
    python_path = [str(_environment.PACKAGE / "_boot"), os.environ.get("PYTHONPATH")]
    variables = {
        _environment.OPTIONS_VARIABLE: options.to_json(),
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
    }
    variables |= _interposer.variables(options)
    if options.checks and options.adapter_folder:
        variables[self_test.VARIABLE] = self_test.identity()
    if os.environ.get(cache.VARIABLE):
        variables[cache.VARIABLE] = str(cache.root())  # a child may work in another folder
    if options.halt_on_error:
        variables["PYTHONUNBUFFERED"] = "1"  # halting flushes nothing
    return variables
