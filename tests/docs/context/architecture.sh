# page.json has the page's spec.
hipkiln explain page.json --target gfx90a
hipkiln emit page.json --brief --target gfx90a
