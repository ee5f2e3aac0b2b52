# For both pipelines. RAIL's default bands and grid are those of the DC2 sample.
inform_joint:
  method: joint

inform_classic:
  method: classic

inform_committee:
  preset: annz

# With IDs in their output, the comparison can check these estimators' rows too.
estimate_flexzboost:
  id_col: id
estimate_knn:
  id_col: id

compare:
  names: [ArborZ joint, ArborZ classic, ANNz-like committee]

compare_with_peers:
  names: [ArborZ joint, ArborZ classic, ANNz-like committee, FlexZBoost, k nearest neighbours]
