"""The heavy libraries that a plain install leaves out."""

from importlib.util import find_spec

_EXTRAS = {
    "distributed": "cluster",
    "h5py": "hdf5",
    "matplotlib": "plot",
    "plotly": "report",
    "pyarrow": "parquet",
    "python_calamine": "excel",
    "xlsxwriter": "excel",
}


def require(library: str) -> None:
    """Raise an ImportError with the install command, unless `library` is there. It is not loaded."""
    if find_spec(library) is None:
        # Double quotes suit every shell; cmd.exe knows no others.
        raise ImportError(f'this needs {library}: pip install "timesep[{_EXTRAS[library]}]"')
