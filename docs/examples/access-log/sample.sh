#!/bin/sh
# Prints a made-up access log of $1 lines, 100,000 by default.
awk -v lines="${1:-100000}" '
function pick(n) { seed = seed * 16807 % 2147483647; return seed % n }
BEGIN {
    seed = 1
    split("docs blog shop api", sections)
    for (i = 0; i < lines; i++)
        printf "192.0.2.%d - - [05/Jan/2026:%02d:%02d:%02d +0000] \"GET /%s/%d?ref=%d HTTP/1.1\" %d %d\n",
            1 + pick(254), i * 24 / lines, i / 60 % 60, i % 60, sections[1 + pick(4)], pick(1 + pick(50)), pick(9),
            pick(40) ? 200 : 503, pick(90000)
}'
