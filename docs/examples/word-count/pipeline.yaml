# yaml-language-server: $schema=../../workflow.schema.json
#
# Counts the words of each sample, less the stop words, and adds the counts up in report.tsv.
#
#   muster run -f pipeline.yaml      # again after any edit, failure or crash: it does what is needed
steps:
  - name: split
    each: {csv: samples.csv}
    outputs: {words: "out/{sample}.words"}
    bash: ./words.sh {file} > {words}
  - name: count
    each: {follow: split}                    # the same items; each goes on by itself
    outputs: {counts: "out/{sample}.counts"}
    inputs: [stop-words/]
    bash: python3 count.py {words} > {counts}
  - name: merge
    after_any: count                         # with whichever samples succeeded
    outputs: [report.tsv]
    bash: python3 merge.py {counts} > report.tsv
