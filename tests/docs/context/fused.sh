# The program whose error the page shows.
cat >wrong.json <<'END'
{ "op": "fused", "program": "a = x + 1\ny = a * w",
  "tensors": { "x": { "dtype": "f32", "shape": [2, 3] }, "w": { "dtype": "f32", "shape": [2] }, "y": {} } }
END
{ hipkiln run wrong.json 2>&1 || test $? = 2; } | sed 's/^hipkiln: .* fused: //'
