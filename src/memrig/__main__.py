from memrig.cli import main

main()
