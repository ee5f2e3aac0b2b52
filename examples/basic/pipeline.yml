# Train, estimate, and stack the PDFs into N(z). From the repository root:
#     ceci examples/basic/pipeline.yml
modules: rail.estimation.algos.arborz rail.estimation.algos.naive_stack
config: examples/basic/config.yml
output_dir: examples/basic/output
log_dir: examples/basic/output/logs
resume: false

site:
  name: local
  max_threads: 2

launcher:
  name: mini
  interval: 0.2

inputs:
  training: examples/data/dc2_train.hdf5
  target: examples/data/dc2_test.hdf5

stages:
  - name: inform
    classname: ArborZInformer
    threads_per_process: 2
    aliases: {input: training}
  - name: estimate
    classname: ArborZEstimator
    threads_per_process: 2
    aliases: {input: target, output: pdfs}
  - name: summarize
    classname: NaiveStackSummarizer
    aliases: {input: pdfs, output: nz_samples, single_NZ: nz}
