# Figures from Han and Kamber, "Data Mining: Concepts and Techniques".
description: Han and Kamber's sample calculation (3-2-1, trained biases)
network:
  inputs: [x1, x2, x3]
  neurons:
    n4: {bias: -0.4}
    n5: {bias: 0.2}
    n6: {bias: 0.1}
  outputs: [n6]
  links:
    x1 -> n4: 0.2
    x2 -> n4: 0.4
    x3 -> n4: -0.5
    x1 -> n5: -0.3
    x2 -> n5: 0.1
    x3 -> n5: 0.2
    n4 -> n6: -0.3
    n5 -> n6: -0.2
data:
  samples:
    - {input: [1, 0, 1], target: [1]}
training:
  rate: 0.9
  epochs: 100
expect:
  z(n4): -0.7
  o(n4): 0.332
  z(n5): 0.1
  o(n5): 0.525
  z(n6): -0.105
  o(n6): 0.474
  delta(n6): 0.1311
  delta(n5): -0.0065
  delta(n4): -0.0087
  w(x1, n4): 0.192
  w(x2, n4): 0.4
  w(x3, n4): -0.508
  w(x1, n5): -0.306
  w(x2, n5): 0.1
  w(x3, n5): 0.194
  w(n4, n6): -0.261
  w(n5, n6): -0.138
  bias(n4): -0.408
  bias(n5): 0.194
  bias(n6): 0.218
