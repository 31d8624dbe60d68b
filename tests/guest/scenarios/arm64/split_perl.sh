#!/bin/bash
# The service names a known split in Perl.
# workloads: perl
# arm64: 6.1 6.12

check_split perl ' \(scenes.pl\)' main::known_split main::three_quarters main::one_quarter \
	perl perl/scenes.pl known_split
