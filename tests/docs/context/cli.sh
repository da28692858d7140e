mkdir specs
cp examples/channel-means.json spec.json
cp examples/channel-means.json my-model.json
cat >specs/copies.json <<'END'
{ "op": "copy", "vary": { "X": ["f32", "f16", "i8"], "Y": ["f32", "f16", "i8"] },
  "tensors": { "x": { "dtype": "X", "shape": [64] }, "y": { "dtype": "Y" } } }
END
python3 -c "import numpy; numpy.save('x.npy', numpy.full((8, 16, 56, 56), 3))"
SLURM_ARRAY_TASK_ID=3
hipkiln build examples/channel-means.json --target cpu --no-general
# @ hipkiln run
python3 -c "import numpy; assert numpy.load('y.npy').tolist() == [3] * 16"
