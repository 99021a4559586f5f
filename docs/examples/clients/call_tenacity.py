"""One call through requests, under tenacity's bare decorator."""

import sys

import requests
import tenacity


@tenacity.retry
def call(method, url):
    requests.request(method, url, data="payload" if method == "POST" else None).raise_for_status()


call(*sys.argv[1:])
