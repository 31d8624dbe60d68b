#!/bin/bash
# The service names a known split in Python.
# workloads: python
# arm64: 6.1 6.12

check_split python ' \(scenes.py\)' counted_split heavy light \
	python3 python/scenes.py counted_split
