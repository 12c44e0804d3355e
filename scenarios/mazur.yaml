# Figures from Matt Mazur, "A Step by Step Backpropagation Example". His biases never change.
description: Matt Mazur's step-by-step example (2-2-2, one sample)
network:
  inputs: [i1, i2]
  neurons:
    h1: {bias: {value: 0.35, frozen: true}}
    h2: {bias: {value: 0.35, frozen: true}}
    o1: {bias: {value: 0.60, frozen: true}}
    o2: {bias: {value: 0.60, frozen: true}}
  outputs: [o1, o2]
  links:
    i1 -> h1: 0.15
    i2 -> h1: 0.20
    i1 -> h2: 0.25
    i2 -> h2: 0.30
    h1 -> o1: 0.40
    h2 -> o1: 0.45
    h1 -> o2: 0.50
    h2 -> o2: 0.55
data:
  samples:
    - {input: [0.05, 0.10], target: [0.01, 0.99]}
training:
  rate: 0.5
  epochs: 10000
expect:
  z(h1): 0.3775
  o(h1): 0.593269992
  o(h2): 0.596884378
  z(o1): 1.105905967
  o(o1): 0.75136507
  o(o2): 0.772928465
  E: 0.298371109
  grad(h1, o1): 0.082167041
  grad(i1, h1): 0.000438568
  w(i1, h1): 0.149780716
  w(i2, h1): 0.19956143
  w(i1, h2): 0.24975114
  w(i2, h2): 0.29950229
  w(h1, o1): 0.35891648
  w(h2, o1): 0.408666186
  w(h1, o2): 0.511301270
  w(h2, o2): 0.561370121
