from devkit.data import DATA
from devkit.download.fetching import fetch_all

fetch_all(DATA)
