#!/bin/sh
# Prints the report that pipeline.yaml writes, from one pass over access.log.
export LC_ALL=C
awk -f count.awk access.log | sort -k 2,2nr -k 1,1
