# Reads the Common Log Format. Prints each path with its requests, server errors and bytes sent.
{
    path = $7
    sub(/\?.*/, "", path)
    requests[path]++
    errors[path] += ($9 >= 500)
    bytes[path] += $10
}
END {
    for (path in requests)
        printf "%s\t%.0f\t%.0f\t%.0f\n", path, requests[path], errors[path], bytes[path]
}
