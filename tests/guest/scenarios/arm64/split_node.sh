#!/bin/bash
# The service names a known split in JavaScript.
# workloads: v8
# arm64: 6.1 6.12

eventually names_in_run node::Start node -e 0
check_split node ' \(scenes.cjs\)' split heavy light node v8/scenes.cjs split
