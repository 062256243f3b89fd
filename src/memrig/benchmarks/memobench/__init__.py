"""MemoBench: does a world model keep an object changing while it is out of view?"""
