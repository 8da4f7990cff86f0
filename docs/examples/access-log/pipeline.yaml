# yaml-language-server: $schema=../../workflow.schema.json
#
# Sums up a web server's access.log by path, into report.tsv. serial.sh does the same in one pass.
#
#   sh sample.sh > access.log
#   muster run -f pipeline.yaml > /dev/null
#
# Any job may run twice, so each can start over. On a cluster, the workers must share this folder.
name: access-log
cancel_when: {file: STOP, deadline: 1h}
env: {LC_ALL: C}
steps:
  - name: split
    bash: |
      rm -rf parts
      mkdir parts
      split -a 4 -l 5000 access.log parts/
      find parts -type f | sort

  - name: count
    each: {from: split}
    run: [awk, -f, count.awk, "{}"]
    retries: 2
    timeout: 5m

  - name: merge
    gather: count
    bash: |
      awk -f merge.awk > parts/merged
      sort -k 2,2nr -k 1,1 parts/merged > parts/sorted
      mv parts/sorted report.tsv

  - name: tidy
    after_any: merge
    run: [rm, -rf, parts]
