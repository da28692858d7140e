printf '#!/bin/sh\nexec hipkiln run examples/channel-means.json --device cpu\n' >train
chmod +x train
echo secret >kernel.key
