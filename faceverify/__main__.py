from faceverify.cli import main

main()
