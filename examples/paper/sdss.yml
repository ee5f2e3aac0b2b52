# The paper's SDSS mock at its full size. From the repository root:
#     ceci examples/paper/sdss.yml
# Then open examples/paper/output_sdss/report.html.
modules: >-
  rail.creation.engines.arborz_mock rail.estimation.algos.arborz
  rail.estimation.algos.nn_committee rail.evaluation.arborz_compare
config: examples/paper/sdss_config.yml
output_dir: examples/paper/output_sdss
log_dir: examples/paper/output_sdss/logs
resume: false
site: {name: local, max_threads: 2}
launcher: {name: mini, interval: 0.2}

# The comparison's empty slots.
inputs: {pdfs_4: null, pdfs_5: null, pdfs_6: null, pdfs_7: null, pdfs_8: null}

stages:
  - {name: mock_train, classname: ArborZMockCreator, aliases: {output: sdss_train}}
  - {name: mock_test, classname: ArborZMockCreator, aliases: {output: sdss_test}}

  - name: inform_joint
    classname: ArborZInformer
    threads_per_process: 2
    aliases: {input: sdss_train, model: model_joint}
  - name: estimate_joint
    classname: ArborZEstimator
    threads_per_process: 2
    aliases: {input: sdss_test, model: model_joint, output: joint}

  - name: inform_classic
    classname: ArborZInformer
    threads_per_process: 2
    aliases: {input: sdss_train, model: model_classic}
  - name: estimate_classic
    classname: ArborZEstimator
    threads_per_process: 2
    aliases: {input: sdss_test, model: model_classic, output: classic}

  - name: inform_committee
    classname: NNCommitteeInformer
    threads_per_process: 2
    aliases: {input: sdss_train, model: model_committee}
  - name: estimate_committee
    classname: NNCommitteeEstimator
    threads_per_process: 2
    aliases: {input: sdss_test, model: model_committee, output: committee}

  - name: compare
    classname: ArborZComparison
    threads_per_process: 2
    aliases: {truth: sdss_test, pdfs_1: joint, pdfs_2: classic, pdfs_3: committee}
