from pnbody.cli import main

main()
