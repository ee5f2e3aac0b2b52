# ArborZ's two methods against a committee of networks. From the repository root:
#     ceci examples/compare/pipeline.yml
# Then open examples/compare/output/report.html.
modules: rail.estimation.algos.arborz rail.estimation.algos.nn_committee rail.evaluation.arborz_compare
config: examples/compare/config.yml
output_dir: examples/compare/output
log_dir: examples/compare/output/logs
resume: false

site:
  name: local
  max_threads: 2

launcher:
  name: mini
  interval: 0.2

inputs:
  training: examples/data/dc2_train.hdf5
  truth: examples/data/dc2_test.hdf5
  # The comparison has eight slots, and ceci wants a word on those that stay empty.
  pdfs_4: null
  pdfs_5: null
  pdfs_6: null
  pdfs_7: null
  pdfs_8: null

stages:
  - name: inform_joint
    classname: ArborZInformer
    aliases: {input: training, model: model_joint}
  - name: inform_classic
    classname: ArborZInformer
    aliases: {input: training, model: model_classic}
  - name: inform_committee
    classname: NNCommitteeInformer
    aliases: {input: training, model: model_committee}

  - name: estimate_joint
    classname: ArborZEstimator
    aliases: {input: truth, model: model_joint, output: joint}
  - name: estimate_classic
    classname: ArborZEstimator
    aliases: {input: truth, model: model_classic, output: classic}
  - name: estimate_committee
    classname: NNCommitteeEstimator
    aliases: {input: truth, model: model_committee, output: committee}

  - name: compare
    classname: ArborZComparison
    aliases: {pdfs_1: joint, pdfs_2: classic, pdfs_3: committee}
