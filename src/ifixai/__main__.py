import gc
import sys


def main() -> None:
    gc.set_threshold(50_000)  # Frequent collections slow the imports, which leave next to no garbage.
    try:
        from ifixai.cli import app

        app.main()
    except KeyboardInterrupt:  # During the imports. After them, the commands see to it.
        sys.exit(130)
    finally:
        gc.freeze()  # Or Python spends a third of a second on collecting an SDK's classes as it exits.


if __name__ == "__main__":
    main()
