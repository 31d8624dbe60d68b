#!/bin/bash
# The service names a known split in Java, whose methods are inlined.
# workloads: java/InlinedSplit.java java/Work.java
# arm64: 6.1 6.12

eventually names_in_run JNI_CreateJavaVM java -version
check_split java '' InlinedSplit.both InlinedSplit.heavy InlinedSplit.light java InlinedSplit 6000000
has_samples 1 '.frames | any(.kind == "java-inlined")' --unit java --match InlinedSplit.light
