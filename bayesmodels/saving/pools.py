"""What the default classifier learned beyond its fit: the stack of priors, and the pool."""

from bayesmodels.data.labels import Axis
from bayesmodels.models.classifier.pool.encoding import Encoding
from bayesmodels.models.classifier.pool.joint import Linear, Quadratic
from bayesmodels.models.classifier.pool.learning import label_counts
from bayesmodels.models.classifier.pool.member import Member
from bayesmodels.models.classifier.pool.naive import Naive
from bayesmodels.models.classifier.pool.pool import Pool
from bayesmodels.models.classifier.pool.terms import ClassSizes, Terms
from bayesmodels.models.classifier.stacking import Stack
from bayesmodels.models.classifier.trained import Trained
from bayesmodels.saving.arrays import labelled
from bayesmodels.storage.schema import results as schema


def describe_shrinkage(stack: Stack, classes: Axis, columns: Axis | str) -> schema.Shrinkage:
    return schema.Shrinkage(
        varying=labelled(stack.varies, columns),
        centre=labelled(stack.centre, columns),
        scale=labelled(stack.unit, columns),
        count=labelled(stack.count, classes),
        mean=labelled(stack.mean, classes, "varying_column"),
        scatter=labelled(stack.scatter, classes, "varying_column", "varying_column"),
        kappa=stack.kappa,
        diagonal=labelled(stack.diagonal, "diagonal"),
        pooling=labelled(stack.pooling, "pooling"),
        weights=labelled(stack.weights, "diagonal", "pooling", "tails"),
    )


def restore_shrinkage(saved: schema.Shrinkage) -> Stack:
    return Stack(
        varies=saved.varying.values,
        centre=saved.centre.values,
        unit=saved.scale.values,
        kappa=saved.kappa,
        count=saved.count.values,
        mean=saved.mean.values,
        scatter=saved.scatter.values,
        diagonal=saved.diagonal.values,
        pooling=saved.pooling.values,
        weights=saved.weights.values,
    )


def describe_pool(pool: Pool, classes: Axis) -> schema.Pool:
    members: schema.PooledColumns | schema.PooledTerms
    match pool.members:
        case [Terms() as terms, ClassSizes()]:
            members = schema.PooledTerms(
                kind="terms",
                term_weights=labelled(terms.term_weights, "weighted_term"),
                usual_length=terms.usual_length,
            )
        case [Naive() as naive, Linear() as linear, Quadratic() as quadratic]:
            encoding = linear.encoding
            members = schema.PooledColumns(
                kind="columns",
                numeric=labelled(encoding.numeric, "number"),
                knots=labelled(encoding.knots, "number", "knot"),
                normal_scores=labelled(encoding.normal_scores, "number", "knot"),
                discrete=labelled(encoding.discrete, "indicator"),
                label=labelled(encoding.label, "indicator"),
                height=labelled(encoding.height, "indicator"),
                share=labelled(encoding.share, "indicator"),
                compared=labelled(naive.compared, "compared_column"),
                overlap=labelled(naive.overlap, "compared_column", "compared_column"),
                count=labelled(linear.count, classes),
                mean=labelled(linear.mean, classes, "code"),
                psi=labelled(linear.psi, "code", "code"),
                freedom=linear.freedom,
                quadratic=describe_shrinkage(quadratic.stack, classes, "code"),
            )
    return schema.Pool(
        members=members,
        weights=labelled(pool.weights, "member"),
        covariance=labelled(pool.covariance, "member", "member"),
    )


def restore_pool(saved: schema.Pool, trained: Trained) -> Pool:
    """The members' counts are the fit's own."""
    own, data = saved.members, trained.fit.data
    members: tuple[Member, ...]
    if own.kind == "terms":
        terms = Terms(data[0].statistics.counts, own.term_weights.values, own.usual_length)
        members = terms, ClassSizes(terms)
    else:
        encoding = Encoding(
            numeric=own.numeric.values,
            knots=own.knots.values,
            normal_scores=own.normal_scores.values,
            discrete=own.discrete.values,
            label=own.label.values,
            height=own.height.values,
            share=own.share.values,
        )
        members = (
            Naive(label_counts(trained.kinds, data), own.compared.values, own.overlap.values),
            Linear(encoding, own.count.values, own.mean.values, own.psi.values, own.freedom),
            Quadratic(encoding, restore_shrinkage(own.quadratic)),
        )
    return Pool(members, saved.weights.values, saved.covariance.values)
