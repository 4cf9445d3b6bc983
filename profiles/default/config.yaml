# Snakemake reads this profile whenever it runs the Snakefile beside it. An embedding workflow may copy it.
force-use-threads: true         # a rule only waits for a worker process, so it needs no process of its own
nolock: true                    # the workflow takes a flock instead, which needs no --unlock after a kill
rerun-incomplete: true
scheduler: greedy
max-checksum-file-size: 100MB   # a result up to this size counts as unchanged when only its date is new
