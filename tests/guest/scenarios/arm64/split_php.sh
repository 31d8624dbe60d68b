#!/bin/bash
# The service names a known split in PHP, with its JIT.
# workloads: php
# arm64: 6.1 6.12

check_split php ' \(scenes.php\)' split three_quarters one_quarter \
	php8.2 -n -dzend_extension=opcache -dopcache.enable_cli=1 -dopcache.file_update_protection=0 \
	-dopcache.jit_buffer_size=32M php/scenes.php split
