# A SLURM cluster whose nodes share the output directory and this Python environment.
# To name a partition or an account, copy this directory, edit it, and pass the copy to --profile.
executor: slurm
jobs: 32                # jobs in the queue at once
cores: 4                # the most that one job asks of a node; --cores overrides it
retries: 2              # a killed job runs again, with more memory and time
latency-wait: 60        # seconds for a node's files to appear on the shared file system
slurm-status-command: squeue            # needs no accounting database
slurm-no-account: true                  # remove this line if you set slurm_account below
slurm-init-seconds-before-status-checks: 5
# default-resources:
#   slurm_partition: normal
#   slurm_account: assessment
# Each rule estimates its own mem_mb and runtime, which only set-resources overrides:
# set-resources:
#   report:
#     mem_mb: 16000
#     runtime: 480
