description: Regression of one period of a sine (1-6-1, a linear output)
network:
  layers: [1, 6, 1]
  activation: tanh
  output_activation: linear
training:
  rate: 0.02
  epochs: 1000
  shuffle: true
data:
  samples:
    - {input: [-3.0], target: [-0.1411]}
    - {input: [-2.75], target: [-0.3817]}
    - {input: [-2.5], target: [-0.5985]}
    - {input: [-2.25], target: [-0.7781]}
    - {input: [-2.0], target: [-0.9093]}
    - {input: [-1.75], target: [-0.984]}
    - {input: [-1.5], target: [-0.9975]}
    - {input: [-1.25], target: [-0.949]}
    - {input: [-1.0], target: [-0.8415]}
    - {input: [-0.75], target: [-0.6816]}
    - {input: [-0.5], target: [-0.4794]}
    - {input: [-0.25], target: [-0.2474]}
    - {input: [0.0], target: [0.0]}
    - {input: [0.25], target: [0.2474]}
    - {input: [0.5], target: [0.4794]}
    - {input: [0.75], target: [0.6816]}
    - {input: [1.0], target: [0.8415]}
    - {input: [1.25], target: [0.949]}
    - {input: [1.5], target: [0.9975]}
    - {input: [1.75], target: [0.984]}
    - {input: [2.0], target: [0.9093]}
    - {input: [2.25], target: [0.7781]}
    - {input: [2.5], target: [0.5985]}
    - {input: [2.75], target: [0.3817]}
    - {input: [3.0], target: [0.1411]}
  test:
    - {input: [-2.6], target: [-0.5155]}
    - {input: [-1.85], target: [-0.9613]}
    - {input: [-1.1], target: [-0.8912]}
    - {input: [-0.35], target: [-0.3429]}
    - {input: [0.4], target: [0.3894]}
    - {input: [1.15], target: [0.9128]}
    - {input: [1.9], target: [0.9463]}
    - {input: [2.65], target: [0.472]}
