#!/bin/bash
# The service names a known split in Ruby.
# workloads: ruby
# arm64: 6.1 6.12

check_split ruby ' \(scenes.rb\)' split three_quarters one_quarter \
	ruby --disable-gems ruby/scenes.rb split
