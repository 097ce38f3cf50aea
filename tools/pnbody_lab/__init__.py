"""Watch and play with a simulation in the browser. The physics is pnbody's; the page only draws."""
