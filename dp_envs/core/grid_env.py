"""What the environments on a grid share."""

from dp_envs.core.tabular_env import TabularEnv
from dp_envs.layouts.layout import GridLayout


class GridEnv(TabularEnv):
    """Plays a model whose layout is a grid. State = ncol * row + column."""

    scene_class = "dp_envs.rendering:GridScene"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        assert isinstance(self.mdp.layout, GridLayout)
        return self.mdp.layout.shape

    @property
    def nrow(self) -> int:
        """The number of rows."""
        return self.shape[0]

    @property
    def ncol(self) -> int:
        """The number of columns."""
        return self.shape[1]
