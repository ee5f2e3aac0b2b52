# docs/options.md lists every option.
inform:
  bands: [mag_u_lsst, mag_g_lsst, mag_r_lsst, mag_i_lsst, mag_z_lsst, mag_y_lsst]
  ref_band: mag_i_lsst
  redshift_col: redshift
  zmax: 3.0

# The estimator takes its bands and grid from the model.
estimate:
  output_form: interp

summarize:
  n_samples: 20
