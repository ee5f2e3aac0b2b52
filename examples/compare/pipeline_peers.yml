# pipeline.yml with two of RAIL's own estimators added. From the repository root:
#     pip install pz-rail-flexzboost pz-rail-sklearn
#     ceci examples/compare/pipeline_peers.yml
# Then open examples/compare/output/peers/report.html.
modules: >-
  rail.estimation.algos.arborz rail.estimation.algos.nn_committee rail.evaluation.arborz_compare
  rail.estimation.algos.flexzboost rail.estimation.algos.k_nearneigh
config: examples/compare/config.yml
output_dir: examples/compare/output/peers
log_dir: examples/compare/output/peers/logs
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
  - name: inform_flexzboost
    classname: FlexZBoostInformer
    aliases: {input: training, model: model_flexzboost}
  - name: inform_knn
    classname: KNearNeighInformer
    aliases: {input: training, model: model_knn}

  - name: estimate_joint
    classname: ArborZEstimator
    aliases: {input: truth, model: model_joint, output: joint}
  - name: estimate_classic
    classname: ArborZEstimator
    aliases: {input: truth, model: model_classic, output: classic}
  - name: estimate_committee
    classname: NNCommitteeEstimator
    aliases: {input: truth, model: model_committee, output: committee}
  - name: estimate_flexzboost
    classname: FlexZBoostEstimator
    aliases: {input: truth, model: model_flexzboost, output: flexzboost}
  - name: estimate_knn
    classname: KNearNeighEstimator
    aliases: {input: truth, model: model_knn, output: knn}

  - name: compare_with_peers
    classname: ArborZComparison
    aliases: {pdfs_1: joint, pdfs_2: classic, pdfs_3: committee, pdfs_4: flexzboost, pdfs_5: knn}
