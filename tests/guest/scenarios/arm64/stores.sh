#!/bin/bash
# A store from x86-64 opens here. test_arm64.py opens this guest's store on its host.
# arm64: 6.1

retroprof verify --store /share/released/store
retroprof export --format jsonl --event '*' --store /share/released/store >opened.jsonl
cmp opened.jsonl /share/released/store-on-host.jsonl

retroprof record -F 199 -o /share/results/stores.rprof -- /opt/workloads/chain 1000
has_whole_chain --store /share/results/stores.rprof
retroprof export --format jsonl --event '*' --store /share/results/stores.rprof >/share/results/stores.jsonl
