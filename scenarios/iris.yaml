# The table is R. A. Fisher's (1936), as scikit-learn ships it.
description: Three species of iris from four measurements (4-8-3)
network:
  hidden: [8]
data:
  file: example:iris.csv
  test: 0.25
training:
  rate: 0.3
  epochs: 200
