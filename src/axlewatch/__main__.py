from axlewatch.cli import main

main()
