#!/bin/bash
# At its defaults the service shows a lock convoy and a leak, under their functions.
# workloads: convoy.c leak.c
# kernels: 6.1

waited=$(in_unit convoy --pipe /opt/workloads/convoy 15000 20000 </dev/null)
in_unit small-pages /opt/workloads/leak pages 200
in_unit huge-pages /opt/workloads/leak huge 200

eventually leads take_turn "${waited#waited }" 0.2 --event off-cpu --unit convoy
eventually leads leak_pages $((200 << 20)) 0.2 --event growth --unit small-pages
eventually leads leak_pages $((200 << 20)) 0.2 --event growth --unit huge-pages
