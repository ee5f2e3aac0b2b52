mock_train: {survey: des, n_samples: 500000, seed: 1}
mock_test: {survey: des, n_samples: 200000, seed: 2}

inform_joint:
  <<: &catalogue
    bands: [mag_g, mag_r, mag_i, mag_z, mag_Y]
    err_bands: [mag_err_g, mag_err_r, mag_err_i, mag_err_z, mag_err_Y]
    ref_band: mag_i
    zmin: 0.0
    zmax: 1.4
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
