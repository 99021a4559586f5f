"""One call through requests, with the Retry that its documentation suggests."""

import sys

import requests
from urllib3.util import Retry

session = requests.Session()
retry = Retry(total=3, backoff_factor=0.5, status_forcelist=[502, 503, 504])
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))

method, url = sys.argv[1:]
session.request(method, url, data="payload" if method == "POST" else None).raise_for_status()
