from pnbody_lab.cli import main

main(prog_name="pnbody-lab")
