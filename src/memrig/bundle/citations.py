"""The papers behind the benchmarks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Paper:
    key: str
    title: str
    authors: str  # as BibTeX lists them
    year: int
    arxiv: str

    @property
    def url(self) -> str:
        return f"https://arxiv.org/abs/{self.arxiv}"

    @property
    def bibtex(self) -> str:
        return (
            f"@article{{{self.key},\n"
            f"  title = {{{{{self.title}}}}},\n"
            f"  author = {{{self.authors}}},\n"
            f"  journal = {{arXiv preprint arXiv:{self.arxiv}}},\n"
            f"  year = {{{self.year}}},\n"
            f"  url = {{{self.url}}}\n"
            "}\n"
        )


PAPERS = {
    "working_memory": Paper(
        "huang2025latent",
        "On the Failure of Latent State Persistence in Large Language Models",
        "Huang, Jen-tse and Sun, Kaiser and Wang, Wenxuan and Dredze, Mark",
        2025,
        "2505.10571",
    ),
    "m3eval": Paper(
        "huang2026m3eval",
        "M3Eval: Multi-Modal Memory Evaluation through Cognitively-Grounded Video Tasks",
        "Huang, Jie and Liu, Ruixun and Sun, Sirui and Yang, Xinyi and Li, Yin and Zhu, Yixin"
        " and Zhong, Yiwu",
        2026,
        "2606.05008",
    ),
    "memobench": Paper(
        "chen2026memobench",
        "MemoBench: Benchmarking World Modeling in Dynamically Changing Environments",
        "Chen, Haoyu and Zhou, Kaichen and Hua, Hang and Zhang, Kaile and Qian, Jingwen"
        " and Ma, Wufei and Chen, Haonan and Liu, Chunjiang and Zhao, Yizhou and Wang, Xiaoyuan"
        " and Li, Weiyue and Yuille, Alan and Liang, Paul Pu and Du, Yilun",
        2026,
        "2606.27537",
    ),
}
