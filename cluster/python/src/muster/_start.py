"""The first code to run on a worker. Any Python can parse it, so that one of the wrong version can say so."""

import json
import os
import sys
import zipimport

if __name__ == "__main__":
    archive = os.path.abspath(sys.path[0])
    sys.path[0] = archive
    settings = json.loads(zipimport.zipimporter(archive).get_data("settings.json").decode())
    implementation = sys.implementation.name if hasattr(sys, "implementation") else "cpython"
    here = [implementation, sys.version_info[0], sys.version_info[1]]
    if here != settings["python"]:
        # A program that ends before it reads a job cannot start, so the step goes to the workers that can run it.
        versions = ["{} {}.{}".format(*version).replace("cpython", "Python") for version in (here, settings["python"])]
        message = 'worker {0} has {2} ({1}), and the client has {3}: install {3} there, or name it with python="/path/to/python"'
        sys.exit(message.format(os.environ.get("MUSTER_WORKER") or os.uname()[1], sys.executable, *versions))

    from muster import _runner

    _runner.main(archive, settings)
