mock_train: {survey: sdss, n_samples: 510000, seed: 1}
mock_test: {survey: sdss, n_samples: 200000, seed: 2}

inform_joint:
  <<: &catalogue
    bands: [mag_u, mag_g, mag_r, mag_i, mag_z]
    err_bands: [mag_err_u, mag_err_g, mag_err_r, mag_err_i, mag_err_z]
    ref_band: mag_r
    zmin: 0.0
    zmax: 0.7
    nzbins: 281
  method: joint

inform_classic:
  <<: *catalogue
  method: classic

inform_committee:
  <<: *catalogue
  preset: annz

compare:
  names: [ArborZ joint, ArborZ classic, ANNz-like committee]
