# Adds up what several runs of count.awk printed.
{
    requests[$1] += $2
    errors[$1] += $3
    bytes[$1] += $4
}
END {
    for (path in requests)
        printf "%s\t%.0f\t%.0f\t%.0f\n", path, requests[path], errors[path], bytes[path]
}
